"""The four docks. They hold controls, and leave the logic to the session and `actions`."""
