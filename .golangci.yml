version: "2"
linters:
  enable:
    - errorlint
    - unconvert
formatters:
  enable:
    - gofmt
