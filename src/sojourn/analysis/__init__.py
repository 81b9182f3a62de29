"""Questions about a model or a solution."""
