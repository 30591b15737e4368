"""What the holder of the writer lock knows of it."""


class Hold:
    """Of a lock that only its holder's death frees. A lease overrides this."""

    can_lapse = False
    """Whether a writer can lose it and live on, or have a put arrive after it has gone."""
    needs_fence = False
    """Its last holder may yet make a put. If this is left set, the next holder finds it so."""
    is_lost = False
    """As far as is known without asking."""

    def check(self) -> None:
        """Raises unless it has been ours all along, and so through all that was read till now."""
