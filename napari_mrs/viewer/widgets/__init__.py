"""The Qt pieces that the docks share."""
