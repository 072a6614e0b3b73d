"""Finding candidates for a read: search terms, working memory and long-term memory."""
