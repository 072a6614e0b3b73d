"""The vector index of chats that have outgrown working memory."""
