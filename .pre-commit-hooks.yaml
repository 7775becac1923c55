- id: pycron-check
  name: pycron check
  description: Check jobfiles and crontabs, leaving out what depends on the machine.
  entry: pycron check --portable
  language: python
  files: (^|[/.])(jobs\.toml|crontab|anacrontab)$
