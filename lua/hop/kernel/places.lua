-- Finds a kernel's text in the user's file, for messages. For a card, no path or line number goes
-- into the source, so moving a kernel does not compile it anew.
local places = {}

---The Lua functions that are running, innermost first, and then one of the kernel's own: a tail
---call leaves no trace of its caller.
---@param own? function
---@return table[]
function places.origins(own)
  local origins = {}
  for level = 2, 12 do
    local info = debug.getinfo(level, "Sl")
    if info and info.what ~= "C" and not info.source:find "hop/kernel/%a+%.lua$" then
      origins[#origins + 1] = info
    end
  end
  origins[#origins + 1] = own and debug.getinfo(own, "Sl")
  return origins
end

---A path that a script names: beside the innermost script that has it, or else as it is.
---@param path string
---@return string
function places.locate(path)
  for _, origin in ipairs(path:find "^/" and {} or places.origins()) do
    local folder = origin.source:match "^@(.*/)" or origin.source:find "^@" and "./"
    local file = folder and io.open(folder .. path, "rb")
    if file then
      file:close()
      return folder .. path
    end
  end
  return path
end

local function chunk_text(origin)
  local file = origin.source:sub(1, 1) == "@" and io.open(origin.source:sub(2), "rb")
  local text = file and file:read "*a" or origin.source
  if file then
    file:close()
  end
  return (text:gsub("\r\n?", "\n")) -- as Lua reads a long string
end

---The file that spells `text` out, and its first line there, nearest to the call if it repeats.
---@return string?, integer?
local function find(origins, text)
  for _, origin in ipairs(origins) do
    local chunk, best = chunk_text(origin), nil
    local at = chunk:find(text, 1, true)
    while at do
      local line = select(2, chunk:sub(1, at - 1):gsub("\n", "")) + 1
      if not best or math.abs(line - origin.currentline) < math.abs(best - origin.currentline) then
        best = line
      end
      at = chunk:find(text, at + #text, true)
    end
    if best then
      return origin.source:match "^@(.*)" or origin.short_src, best
    end
  end
end

---A compiler's message, with each hop_PART(LINE) or hop_PART:LINE as FILE:LINE. Text that a script
---computed is in no file, so its lines count from its own start.
---@param message string
---@param parts table<string, string> the text of each
---@param origins table[]
---@return string
function places.translate(message, parts, origins)
  for part, text in pairs(parts) do
    local file, first = find(text == "" and {} or origins, text)
    local function place(line)
      return ("%s:%d"):format(file or part, (first or 1) + tonumber(line) - 1)
    end
    message = message:gsub("hop_" .. part .. "%((%d+)%)", place)
    message = message:gsub("hop_" .. part .. ":(%d+)", place)
  end
  return (message:gsub("hop_args[(:][%d:]*%d%)?", "args and params"))
end

---@param number integer of the next line
---@param path string
---@return string
function places.line_directive(number, path)
  return ('#line %d "%s"'):format(number, (path:gsub('[\\"]', "\\%0"):gsub("%c", "?")))
end

---Under `--simulate`, the source with each part at its own file and line, where a fault in it is
---then reported.
---@param source string
---@param parts table<string, string> the text of each
---@param origins table[]
---@return string
function places.pin(source, parts, origins)
  for part, text in pairs(os.getenv "HOP_SIMULATE" and parts or {}) do
    local file, first = find(text == "" and {} or origins, text)
    local line = places.line_directive(first or 1, file or part)
    source = source:gsub('#line 1 "hop_' .. part .. '"', (line:gsub("%%", "%%%%")))
  end
  return source
end

return places
