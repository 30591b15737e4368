"""What the holder of the writer lock knows of it."""


class Hold:
    """Of a lock that only its holder's death frees. A lease overrides this."""

    can_lapse = False
    """Whether a writer can lose it and live on, or have a put arrive after it has gone."""
    is_taken_over = False
    """Its last holder never gave it up. Whoever has fenced that one off resets this."""
    is_lost = False
    """As far as is known without asking."""

    def check(self) -> None:
        """Raises unless it has been ours all along, and so through all that was read till now."""
