"""Plain text: reading it, joining wrapped lines into paragraphs, and refusing what is only named as text."""
