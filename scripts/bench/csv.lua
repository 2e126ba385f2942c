-- Splits text into rows of cells, as spreadsheets write them.
local csv = {}

---@class bench.Row
---@field line integer Where the row starts, from 1.
---@field [integer] string

--- Returns the cell that starts at `at`, and the position after it.
---@param text string
---@param at integer
---@param delimiter string
---@return string?, integer
local function read_cell(text, at, delimiter)
  local pieces = {}
  local quote = text:match('^ *()"', at)
  while quote do
    local piece, after = text:match('^"([^"]*)"()', quote)
    if not piece then
      return nil, at
    end
    pieces[#pieces + 1], at = piece, after
    quote = text:match('^()"', at)
  end
  local rest, after = text:match("^([^\n" .. delimiter .. "]*)()", at)
  return table.concat(pieces, '"') .. rest, after
end

--- Returns the rows, or nil and the line of a quote that is never closed.
---@param text string With "\n" between lines.
---@param delimiter string One character.
---@return bench.Row[]? rows
---@return integer? line
function csv.parse(text, delimiter)
  local rows, at, line = {}, 1, 1
  while at <= #text do
    local row, start = { line = line }, at
    repeat
      local cell, after = read_cell(text, at, delimiter)
      if not cell then
        return nil, line
      end
      row[#row + 1], at = cell, after + 1
    until text:sub(after, after) ~= delimiter
    rows[#rows + 1] = row
    line = line + select(2, text:sub(start, at - 1):gsub("\n", ""))
  end
  return rows
end

return csv
