-- Judges one call on bad input. It may return, or raise an error that hop worded itself.
local hop = require "hop"

-- Far above what any input needs, even under the sanitizers.
local oracle = { seconds = 5, bytes = 2 ^ 28 }

-- hop's errors carry no place in its own files; Lua's do, or hold one of these.
local ACCIDENTS = {
  "hop/[%w_/]+%.lua:%d+:",
  "argparse[%w.]*:%d+:",
  "dkjson[%w.]*:%d+:",
  "fuzz/parsers%.lua:%d+:",
  "bad argument ",
  "stack overflow",
  "not enough memory",
}

---@param message string
---@return boolean
function oracle.is_accident(message)
  for _, pattern in ipairs(ACCIDENTS) do
    if message:find(pattern) then
      return true
    end
  end
  return false
end

local Fault = {}

---For a check inside the judged call, whose failure must not pass for a refusal.
function oracle.insist(holds, format, ...)
  if not holds then
    error(setmetatable({ text = format:format(...) }, Fault))
  end
end

---`f(...)`, which must not raise.
function oracle.surely(f, ...)
  local ok, result = pcall(f, ...)
  oracle.insist(
    ok,
    "what it accepted then fails: %s",
    type(result) == "table" and result.text or result
  )
  return result
end

---@return string? fault
---@return string? message of the error, if `f` raised one
function oracle.judge(f, ...)
  local began, peak, fault = os.clock(), hop.memory("cpu").peak, nil
  local function is_over()
    if os.clock() - began > oracle.seconds then
      fault = "it hangs"
    elseif collectgarbage "count" * 1024 > oracle.bytes then
      fault = "it fills Lua's heap"
    end
    return fault
  end
  debug.sethook(function()
    assert(not is_over())
  end, "", 100000)
  local ok, message = pcall(f, ...)
  debug.sethook()
  if is_over() then
    collectgarbage()
    return fault
  elseif hop.memory("cpu").peak > math.max(peak, oracle.bytes) then
    return "it allocates a huge tensor"
  elseif ok then
    return nil
  elseif type(message) ~= "string" then
    return getmetatable(message) == Fault and message.text or "it raises a " .. type(message)
  elseif oracle.is_accident(message) then
    return "it raises " .. message:sub(1, 300)
  end
  return nil, message
end

return oracle
