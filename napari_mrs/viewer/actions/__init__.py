"""All that the docks do to a viewer, as functions that a script can call too."""
