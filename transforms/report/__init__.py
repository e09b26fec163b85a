"""Dataset metrics, the HTML report and the inspection page for a single paper."""
