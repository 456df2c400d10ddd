"""All that is known of brain spectra: their model, their checks, and what is normal in them."""
