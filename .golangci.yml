version: "2"
linters:
  enable:
    - errorlint
    - misspell
    - unconvert
formatters:
  enable:
    - gofmt
