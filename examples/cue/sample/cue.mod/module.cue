module: "example.com/guestbook"
language: version: "v0.16.0"
