"""The Cohort dock: case after case, with annotations that save themselves."""
