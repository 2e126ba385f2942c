-- Takes the host's functions, such as a launcher or a main, out of a kernel's file. A run-time
-- compiler has neither the runtime's API nor most of std, and would refuse the whole file for them.

-- Only the host's code has these.
local SIGNS = { "<<<", "%f[%w_]int%s+main%s*%(" }
for name in
  ("Stream_t Error_t Event_t Launch Malloc Free Memcpy Memset Get DeviceSync"):gmatch "%S+"
do
  SIGNS[#SIGNS + 1] = "%f[%w_]hip" .. name
  SIGNS[#SIGNS + 1] = "%f[%w_]cuda" .. name
end
for name in ("vector string cout cerr chrono mt19937 runtime_error"):gmatch "%S+" do
  SIGNS[#SIGNS + 1] = "std::" .. name .. "%f[^%w_]"
end

---@param declaration string
local function is_for_host(declaration)
  if declaration:find "__global__" or declaration:find "__device__" then
    return false
  end
  for _, sign in ipairs(SIGNS) do
    if declaration:find(sign) then
      return true
    end
  end
  return false
end

local function blank(text)
  return (" "):rep(#text)
end

---Changes each line that is no part of a directive by `other`, and each that is by `directive`.
---@param code string
---@param other fun(line: string): string
---@param directive? fun(line: string): string
---@return string
local function change_lines(code, other, directive)
  local goes_on = false
  return (
    code:gsub("[^\n]+", function(line)
      local is_directive = goes_on or line:find "^%s*#"
      goes_on = is_directive and line:find "\\%s*$" ~= nil or false
      return not is_directive and other(line) or directive and directive(line)
    end)
  )
end

local function blank_literals(line)
  return (line:gsub("\\.", "  "):gsub("'.'", "   "):gsub('"[^"]*"', blank))
end

---Lines keep their numbers, and directives stay.
---@param code string with no comments
---@return string
return function(code)
  local outline, parts, copied, start = change_lines(code, blank_literals, blank), {}, 0, 1
  local at = outline:find "[;{}]"
  while at do
    local head = outline:sub(start, at - 1)
    local opens_scope = head:find "%f[%w_]namespace%f[^%w_]" or head:find "%f[%w_]extern%s*$"
    local last = not opens_scope and select(2, outline:find("^%b{}", at)) or at
    if is_for_host(outline:sub(start, last)) then
      parts[#parts + 1] = code:sub(copied + 1, start - 1)
        .. change_lines(code:sub(start, last), blank)
      copied = last
    end
    start, at = last + 1, outline:find("[;{}]", last + 1)
  end
  return table.concat(parts) .. code:sub(copied + 1)
end
