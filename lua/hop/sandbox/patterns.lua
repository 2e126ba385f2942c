-- Bounds the work of Lua's pattern matcher, which no hook can interrupt. Unless a match is surely
-- short it is rehearsed here first, where its steps are counted and the hook runs.
local find, gsub, sub = string.find, string.gsub, string.sub

local MOST_STEPS = 2 ^ 25
-- Of the subject's length and the pattern's, which is the cost with no backtracking.
local LARGEST_PRODUCT = 2 ^ 28

local patterns = {}

---An item with none of these fields never matches. Lua's matcher would fail there, or raise.
---@class hop.PatternItem
---@field once? string matches one character, a frontier, a balanced span or the end
---@field longest? string matches all that a greedy item can take
---@field least? integer characters that a greedy item must keep
---@field lazy? string matches one more character for a lazy item
---@field mark? integer the capture that starts here, or negated the one that ends
---@field copy? integer the capture that must come again

---@return integer last the position at which the class that starts at `i` ends
local function end_of_class(pattern, i)
  local first = sub(pattern, i, i)
  if first ~= "[" then
    return first == "%" and i + 1 or i
  end
  i = i + (sub(pattern, i + 1, i + 1) == "^" and 2 or 1)
  repeat
    i = i + (sub(pattern, i, i) == "%" and 2 or 1)
  until i > #pattern or sub(pattern, i, i) == "]"
  return i
end

---@return hop.PatternItem item, integer last
local function parse_class(pattern, i)
  local last = end_of_class(pattern, i)
  local class, suffix = sub(pattern, i, last), sub(pattern, last + 1, last + 1)
  class = "^" .. (class == "$" and "%$" or class)
  if suffix == "-" then
    return { lazy = class }, last + 1
  elseif suffix == "*" or suffix == "+" or suffix == "?" then
    return { longest = class .. suffix, least = suffix == "+" and 1 or 0 }, last + 1
  end
  return { once = class }, last
end

---@return hop.PatternItem[] items, integer[] lengths of their text
local function parse(pattern)
  local items, lengths, open, is_closed, captures, i = {}, {}, {}, {}, 0, 1
  while i <= #pattern do
    local one, two, item, last = sub(pattern, i, i), sub(pattern, i, i + 1), {}, i
    if two == "()" then
      captures, item.mark, last = captures + 1, 0, i + 1
    elseif one == "(" then
      captures = captures + 1
      item.mark, open[#open + 1] = captures, captures
    elseif one == ")" then
      if open[1] then
        item.mark, is_closed[open[#open]], open[#open] = -open[#open], true, nil
      end
    elseif find(two, "^%%%d") then
      local capture = tonumber(sub(two, 2))
      item.copy, last = is_closed[capture] and capture, i + 1
    elseif two == "%b" or two == "%f" or two == "$" then
      last = two == "%b" and i + 3 or two == "%f" and end_of_class(pattern, i + 2) or i
      item.once = "^" .. sub(pattern, i, last)
    else
      item, last = parse_class(pattern, i)
    end
    items[#items + 1], lengths[#items + 1], i = item, last - i + 1, last + 1
  end
  return items, lengths
end

---@return fun(at: integer, item: integer): integer? after the position after a match at `at`
local function matcher(subject, pattern, spend)
  local marks, items, lengths = {}, parse(pattern)
  local function match(at, k)
    local item = items[k]
    spend(lengths[k] or 1)
    if not item then
      return at
    elseif item.mark then
      marks[item.mark] = at
      return match(at, k + 1)
    elseif item.copy then
      local text = sub(subject, marks[item.copy], marks[-item.copy] - 1)
      spend(#text)
      return sub(subject, at, at + #text - 1) == text and match(at + #text, k + 1) or nil
    elseif item.once then
      local _, last = find(subject, item.once, at)
      if sub(item.once, 1, 3) == "^%b" and sub(item.once, 4, 4) == sub(subject, at, at) then
        spend((last or #subject) - at)
      end
      return last and match(last + 1, k + 1)
    elseif item.lazy then
      local after = match(at, k + 1)
      if after or not find(subject, item.lazy, at) then
        return after
      end
      return match(at + 1, k)
    elseif not item.longest then
      return nil
    end
    local _, last = find(subject, item.longest, at)
    spend(((last or at) + 1 - at) * lengths[k])
    for stop = last and last + 1 or 0, at + item.least, -1 do
      local after = match(stop, k + 1)
      if after then
        return after
      end
    end
  end
  return match
end

---Goes through the subject as Lua's matcher will.
---@param subject string
---@param pattern string without its anchor
---@param at integer
---@param most number of matches
---@param anchored boolean
---@param spend fun(steps: integer)
---@return integer matches, integer? after the position after the last
function patterns.rehearse(subject, pattern, at, most, anchored, spend)
  local match, count, previous = matcher(subject, pattern, spend), 0, nil
  while at <= #subject + 1 and count < most do
    local after = match(at, 1)
    if after and after ~= previous then
      at, previous, count = after, after, count + 1
    else
      at = at + 1
    end
    if anchored then
      break
    end
  end
  return count, previous
end

---@param value any
---@return string? text as Lua's string functions would take it
local function text_of(value)
  return (type(value) == "string" or type(value) == "number") and value .. "" or nil
end

---Raises if going through all of `other` at each place in the subject would take too long.
---@param name string the string function's
---@param subject any
---@param other any
function patterns.bound_product(name, subject, other)
  local length, other_length = #(text_of(subject) or ""), #(text_of(other) or "")
  if length * other_length > LARGEST_PRODUCT then
    local message = "%s: %d bytes are too many to try at each of %d places in a sandbox"
    error(message:format(name, other_length, length), 0)
  end
end

---Raises if the matches would take too long. Wrong arguments are left for Lua's function to refuse.
---@param name string the string function's
---@param subject any
---@param pattern any
---@param start any
---@param most any matches
function patterns.bound(name, subject, pattern, start, most)
  patterns.bound_product(name, subject, pattern)
  subject, pattern = text_of(subject) or "", text_of(pattern) or ""
  local loops = select(2, gsub(pattern, "[-*+?]", "")) + select(2, gsub(pattern, "%%[b%d]", ""))
  if loops == 0 or (#subject + 1) ^ (loops + 1) * #pattern <= MOST_STEPS then
    return
  end
  local steps = 0
  local function spend(count)
    steps = steps + count
    if steps > MOST_STEPS then
      error(
        ("%s: the pattern %q takes too many steps for a sandbox"):format(name, sub(pattern, 1, 60)),
        0
      )
    end
  end
  start = math.tointeger(tonumber(start) or 1) or 1
  start = math.max(1, start < 0 and #subject + 1 + start or start)
  local anchored = name ~= "gmatch" and sub(pattern, 1, 1) == "^"
  local body = anchored and sub(pattern, 2) or pattern
  patterns.rehearse(subject, body, start, tonumber(most) or math.huge, anchored, spend)
end

return patterns
