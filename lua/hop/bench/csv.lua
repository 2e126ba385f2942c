-- Rows of cells, as spreadsheets write and read them.
local csv = {}

---@class hop.CsvRow
---@field line integer Where the row starts, from 1.
---@field [integer] string

local NO_BREAK_SPACE, BYTE_ORDER_MARK, MINUS = "\194\160", "\239\187\191", "\226\136\146"
-- A spreadsheet runs a cell that starts so, unless an apostrophe comes first.
local FORMULA = "[-+=@\t\r]"

---Returns the cell that starts at `at`, and the position after it.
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

---@return hop.CsvRow[] rows with their cells trimmed, up to any quote that is never closed
---@return integer? line of that quote
local function split(text, delimiter)
  local rows, at, line = {}, 1, 1
  while at <= #text do
    local row, start = { line = line }, at
    repeat
      local cell, after = read_cell(text, at, delimiter)
      if not cell then
        return rows, line
      end
      row[#row + 1] = (cell:match "%S.*%S" or cell:match "%S" or ""):gsub(
        "^'(" .. FORMULA .. ")",
        "%1"
      )
      at = after + 1
    until text:sub(after, after) ~= delimiter
    rows[#rows + 1] = row
    line = line + select(2, text:sub(start, at - 1):gsub("\n", ""))
  end
  return rows
end

---A column's name, whatever its letter case and whatever parts its words.
---@param cell string
---@return string
function csv.name(cell)
  return (cell:lower():gsub("[ -]", "_"))
end

---@return string[] names
---@return table<string, true> is_named
local function names_of(row)
  local names, is_named = {}, {}
  for i, cell in ipairs(row) do
    names[i] = csv.name(cell)
    is_named[names[i]] = true
  end
  return names, is_named
end

---Leaves out empty rows, comments and repeats of the header.
local function rows_after(rows, position, header)
  local kept, heading = {}, table.concat(header)
  for i = position + 1, #rows do
    local text = table.concat(rows[i])
    if text ~= "" and not text:find "^#%s" and csv.name(text) ~= heading then
      kept[#kept + 1] = rows[i]
    end
  end
  return kept
end

---The header is the first row that has the column `key`, under whichever delimiter reveals one.
---Titles above it are dropped.
---@param text string
---@param key string
---@return string[]? header
---@return hop.CsvRow[] rows
function csv.parse(text, key)
  if text:find("\0", 1, true) then
    error("this is not UTF-8 text; save it as CSV UTF-8", 0)
  end
  text = text:gsub(BYTE_ORDER_MARK, ""):gsub(NO_BREAK_SPACE, " "):gsub(MINUS, "-")
  text = text:gsub("\r\n?", "\n")
  for delimiter in (",;\t|"):gmatch "." do
    local rows, open_quote = split(text, delimiter)
    for position, row in ipairs(rows) do
      local header, is_named = names_of(row)
      if is_named[key] and open_quote then
        error(("line %d: a quote is never closed"):format(open_quote), 0)
      elseif is_named[key] then
        return header, rows_after(rows, position, header)
      end
    end
  end
  return nil, {}
end

---@param rows string[][]
---@return string
function csv.format(rows)
  local lines = {}
  for i, row in ipairs(rows) do
    local cells = {}
    for j, cell in ipairs(row) do
      cell = cell:find("^" .. FORMULA) and not tonumber(cell) and "'" .. cell or cell
      cells[j] = cell:find '[,;"%c]' and '"' .. cell:gsub('"', '""') .. '"' or cell
    end
    lines[i] = table.concat(cells, ",") .. "\n"
  end
  return table.concat(lines)
end

return csv
