-- hopsh's message handler. The traceback ends at the user's code: the frames below are hopsh's own.

-- The user's code may reuse these names.
local ipairs, tostring, traceback = ipairs, tostring, debug.traceback

---@param message any
---@return string
return function(message)
  local text = traceback(tostring(message), 2)
  for _, caller in ipairs({ "repl", "cli" }) do
    text = text:gsub("\n\t%[C%]: in [^\n]*\n\thop/" .. caller .. "%.lua:.*", "")
  end
  return text
end
