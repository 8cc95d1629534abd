version: "2"
linters:
  enable:
    - errorlint
    - lll
    - unconvert
  settings:
    lll:
      line-length: 140
      tab-width: 4
formatters:
  enable:
    - gofmt
