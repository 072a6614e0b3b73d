"""What comes in: recording, spam, consent and chat events."""
