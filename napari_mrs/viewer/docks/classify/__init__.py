"""The Classify dock: a method, strokes or a model in, and a heatmap out."""
