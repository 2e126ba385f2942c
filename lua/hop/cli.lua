-- The command line of hopsh.
local hop = require "hop"

local unpack = rawget(table, "unpack") or rawget(_G, "unpack")
local SUCCESS, FAILURE, BAD_USAGE = 0, 1, 2

local USAGE = [=[
usage: hopsh [options] [script [args...]]

  --device NAME  make cpu, gpu or gpu:N the default device
  -e CODE        run a string
  -              run standard input as the script
  --             end the options
  --version      print the version
  --help         print this
]=]

---@class hop.CommandLine
---@field code string[]
---@field device string?
---@field script integer? its position among the words
---@field text string? to print instead of running anything

---As in lua, options end at the script's name, and what follows is the script's own.
---@param words string[]
---@return hop.CommandLine? command
---@return string? problem
local function parse(words)
  local command, i = { code = {} }, 1
  while words[i] and words[i]:find "^%-." do
    local word = words[i]
    local option, value = word:match "^(%-%-device)=(.*)$"
    if not option then
      option, value = word:match "^(%-e)(.+)$"
    end
    i = i + 1
    if word == "--" then
      break
    elseif word == "--help" or word == "-h" then
      return { code = {}, text = USAGE }
    elseif word == "--version" or word == "-v" then
      return { code = {}, text = ("hop %s (%s)\n"):format(hop.version, _VERSION) }
    elseif word == "--device" or word == "-e" then
      option, value, i = word, words[i], i + 1
    end
    if not option then
      return nil, ("unknown option %q"):format(word)
    elseif not value then
      return nil, option .. " needs a value"
    elseif option == "-e" then
      command.code[#command.code + 1] = value
    else
      command.device = value
    end
  end
  command.script = words[i] and i
  if not command.script and #command.code == 0 then
    return nil, "nothing to run"
  end
  return command
end

---@param status integer
---@param message any
---@return integer
local function complain(status, message)
  io.stdout:flush()
  io.stderr:write("hopsh: ", tostring(message), "\n")
  return status
end

---The traceback ends at the script: the frames below it are this file's.
---@param message any
---@return string
local function with_traceback(message)
  return (
    debug.traceback(tostring(message), 2):gsub("\n\t%[C%]: in function 'xpcall'\n\thop/cli.*", "")
  )
end

---@param arguments string[]
---@param chunk function?
---@param problem string? why it did not load
---@return integer
local function run(arguments, chunk, problem)
  if not chunk then
    return complain(FAILURE, problem)
  end
  local ok, message = xpcall(chunk, with_traceback, unpack(arguments))
  return ok and SUCCESS or complain(FAILURE, message)
end

---A GPU reports a bad index only at a wait, so a script has not succeeded until after one.
---@return integer
local function wait_for_devices()
  local ok, message = pcall(hop.sync)
  return ok and SUCCESS or complain(FAILURE, message)
end

---@param words string[] with the program's name at 0
---@param script integer
local function set_globals(words, script)
  local shifted = {}
  for i = 0, #words do
    shifted[i - script] = words[i]
  end
  rawset(_G, "arg", shifted)
  rawset(_G, "hop", hop)
  local exit = os.exit
  rawset(os, "exit", function(status, close)
    local succeeds = status == nil or status == true or status == SUCCESS
    exit(wait_for_devices() ~= SUCCESS and succeeds and FAILURE or status, close)
  end)
end

---@param words string[] with the program's name at 0
---@return integer status
return function(words)
  local command, problem = parse(words)
  if not command then
    return complain(BAD_USAGE, problem .. "\n" .. USAGE:sub(1, -2))
  elseif command.text then
    io.write(command.text)
    return SUCCESS
  elseif command.device then
    local ok, message = pcall(hop.set_device, command.device)
    if not ok then
      return complain(BAD_USAGE, (tostring(message):gsub("^set_device", "--device")))
    end
  end

  set_globals(words, command.script or 0)
  for _, code in ipairs(command.code) do
    if run({}, load(code, "=(command line)")) ~= SUCCESS then
      return FAILURE
    end
  end
  if command.script then
    local path = words[command.script]
    local arguments = { unpack(words, command.script + 1) }
    if run(arguments, loadfile(path ~= "-" and path or nil)) ~= SUCCESS then
      return FAILURE
    end
  end
  return wait_for_devices()
end
