"""Taking each event in once, though frameworks, transcripts and traces hand histories over again and again."""
