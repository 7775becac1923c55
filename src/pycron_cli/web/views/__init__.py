"""What each page shows, as JSON with the words already chosen. Times are seconds since 1970."""
