"""Episodes to look at: a picture, a video, and a contact sheet of a task."""
