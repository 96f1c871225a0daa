"""What dygraph and static mode share. It imports no other part of the front end."""
