"""The accuracy of `auto` on public data."""
