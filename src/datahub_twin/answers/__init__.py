"""The questions that people bring, as pure functions of an outline of the estate and the evidence."""
