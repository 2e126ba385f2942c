-- hopsh's interactive mode: reads a statement, runs it, and prints its values.
local hop = require "hop"
local terminal = require "hopsh.terminal"
local with_traceback = require "hop.traceback"

terminal.follow_coroutines()

-- A line such as `load = 0.5` must not break the loop.
local load, rawget, select, tostring = load, rawget, select, tostring
local stdout, stderr, sync = io.stdout, io.stderr, hop.sync

---@param message any
local function report(message)
  stdout:flush()
  stderr:write(tostring(message), "\n")
end

---@param variable string the global that may hold the prompt
---@param default string
---@return string? line
---@return boolean? interrupted
local function read_line(variable, default)
  local ok, prompt = terminal.call(tostring, tostring, rawget(_G, variable) or default)
  return terminal.read_line(ok and prompt or default)
end

---@param source string
---@return function? chunk
---@return string? problem
local function compile(source)
  local expression = load("return " .. source .. ";", "=stdin")
  if expression then
    return expression
  end
  return load(source, "=stdin")
end

---Reads on until the statement is whole. Ctrl-C drops it, and gives neither result.
---@param first_line string
---@return function? chunk
---@return string? problem
local function read_statement(first_line)
  local source = first_line:gsub("^=", "return ")
  local chunk, problem = compile(source)
  while problem and problem:find "<eof>$" do
    local line, interrupted = read_line("_PROMPT2", ">> ")
    if interrupted then
      return nil
    elseif not line then
      break
    end
    source = source .. "\n" .. line
    chunk, problem = compile(source)
  end
  if source:find "%S" then
    terminal.remember(source)
  end
  return chunk, problem
end

---A wait raises one device's error at a time. A device that has failed for good repeats itself.
---@return boolean clean
local function report_device_errors()
  local previous
  while true do
    local ok, message = terminal.call(tostring, sync)
    if ok or message == previous then
      return previous == nil
    end
    report(message)
    previous = message
  end
end

---Values are not printed after a bad index: on the CPU, the statement itself would have failed.
---@param ok boolean
---@param ... any the statement's values, or its error
local function show_outcome(ok, ...)
  if not ok then
    report((...))
  end
  if report_device_errors() and ok and select("#", ...) > 0 then
    local printed, message = terminal.call(tostring, rawget(_G, "print"), ...)
    if not printed then
      report(("error calling 'print' (%s)"):format(message))
    end
    report_device_errors() -- a __tostring may have run ops
  end
end

---Returns at the end of the input.
return function()
  report_device_errors() -- of a script that ran first
  repeat
    local line, interrupted = read_line("_PROMPT", "> ")
    if line then
      local chunk, problem = read_statement(line)
      if chunk then
        show_outcome(terminal.call(with_traceback, chunk))
      elseif problem then
        report(problem)
      end
    end
  until not line and not interrupted
end
