"""The default corrector, a noisy-channel decoder: see docs/reference/channel.md."""
