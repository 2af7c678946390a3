"""Whether one model keeps the interface of another: `claims` says what that takes."""
