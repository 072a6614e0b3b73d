"""What an owner does to a whole store: count, check, back up, export, import, encrypt and move."""
