"""What comes in and what is taken out: recording, spam, consent, erasure, history."""
