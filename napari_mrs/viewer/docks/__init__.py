"""The four docks. They hold controls, and leave the logic to `actions` and the layers below."""
