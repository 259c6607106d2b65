# Turns each section of docs/source-apis.md into a test: for each table row, the section's code block and a check.
# A row that is not "| anything | `expression` | `value` |" stops the build, so none can go untested.

function end_section() {
  if (name != "") print (rows ? "}" : "#error the section " name " has no rows")
}

/^## / {
  end_section()
  name = substr($0, 4)
  gsub(/[^A-Za-z0-9]/, "", name)
  print "TEST(SourceApis, " name ") {"
  setup = ""
  rows = table_lines = 0
}

/^```/ { in_code = !in_code; next }
in_code { setup = setup $0 "\n"; next }

# A table's first two lines are its heading.
name != "" && /^\|/ && ++table_lines > 2 {
  ++rows
  if (split($0, cells, / \| /) != 3 || cells[2] !~ /^`[^`]+`$/ || cells[3] !~ /^`[^`]+` \|$/) {
    print "#error line " FNR " is no row of an expression and its value"
    next
  }
  gsub(/`/, "", cells[2])
  gsub(/`| \|$/, "", cells[3])
  print "{\n" setup "expect_row(" FNR ", (" cells[2] "), \"" cells[3] "\");\n}"
}

END { end_section() }
