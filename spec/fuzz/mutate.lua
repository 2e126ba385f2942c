-- Makes a few random changes to a text.
local random = math.random

-- stylua: ignore
local NUMBERS = {
  "0", "1", "2", "3", "7", "16", "17", "-1", "-2", "-0", "+1", "007", "0.5", "1.0", "1,5", "1e3",
  "1e19", "1e999", "-1e999", "nan", "inf", "0x10", "255", "65536", "2147483648", "4294967296",
  "9007199254740993", "576460752303423488", "999999999999999999", "-999999999999999999",
  "9223372036854775807", "9223372036854775808", "-9223372036854775808", "18446744073709551616",
}
local LONGEST = 2 ^ 17

local function pick(list)
  return list[random(#list)]
end

---Replaces the first match from `at` on, or else the very first.
local function replaced(text, at, pattern, by)
  local first, last = text:find(pattern, at)
  if not first then
    first, last = text:find(pattern)
  end
  return first and text:sub(1, first - 1) .. by .. text:sub(last + 1) or text
end

local function change(text, words, corpus)
  local at, kind = random(#text + 1), random(100)
  local stop = at + random(0, pick({ 2, 8, 40 }))
  local before, span, after = text:sub(1, at - 1), text:sub(at, stop), text:sub(stop + 1)
  if kind <= 30 then
    return replaced(text, at, "%-?%d+", kind <= 15 and tostring(random(-2, 5)) or pick(NUMBERS))
  elseif kind <= 50 then
    return replaced(text, at, pick({ "%f[%w_][%w_]+", "%f[^,;\t\n][^,;\t\n]+" }), pick(words))
  elseif kind <= 60 then
    return before .. pick(words) .. span .. after
  elseif kind <= 70 then
    return before .. after
  elseif kind <= 78 then
    return replaced(text, at, ".", string.char(random(0, pick({ 127, 255 }))))
  elseif kind <= 85 then
    return replaced(text, at, pick({ "%b[]", "%b{}", "%b()", '%b""', "%p" }), pick(words))
  elseif kind <= 92 then
    local other = pick(corpus)
    local from = random(#other + 1)
    return before .. other:sub(from, from + random(0, 60)) .. after
  elseif kind <= 94 then
    return before
  end
  -- A long run shows a pattern that backtracks, and a nest that has no limit.
  span = random(2) == 1 and span or pick(words)
  local times = random(30) == 1 and LONGEST / (2 * #span + 1) or random(2, 20)
  return before .. span:rep(math.floor(times)) .. after
end

---@param corpus string[] one of which is changed
---@param words string[] that mean something to the parser
---@return string
return function(corpus, words)
  local text = pick(corpus)
  for _ = 1, pick({ 1, 1, 1, 2, 2, 3, 6 }) do
    text = change(text, words, corpus):sub(1, LONGEST)
  end
  return text
end
