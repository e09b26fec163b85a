"""Changes to a text: the corrector protocols, the change log and review decisions."""
