"""HTML pages for studies and recordings."""
