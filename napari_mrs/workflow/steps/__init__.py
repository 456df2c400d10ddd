"""The one path from a case to its map: `extract`, `draw`, `fit` and `classify`."""
