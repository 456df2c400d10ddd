"""The Maps dock: derived channels, registration and export."""
