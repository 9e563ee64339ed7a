format_version: 1
objections: []
is_enough: true
