"""Search terms, dates and word lists."""
