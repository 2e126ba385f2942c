-- Records calls for differentiation.
--
-- A variable is a number given to a float tensor's handle. Each differentiation has a tape, which
-- tracks its own arguments and what is computed from them, so nested ones cannot be confused. A
-- call goes on every running tape that tracks one of its inputs. A tape has stopped by the time it
-- is played back, but those around it have not: they record the backwards, for higher orders.
local Step = require "hop.autograd.step"
local core = require "hop.core"
local op = require "hop.op"
local rules = require "hop.autograd.rules"
local tree = require "hop.autograd.tree"
local values = require "hop.values"
local views = require "hop.autograd.views"

local pack, refuse, unpack = values.pack, values.refuse, values.unpack

---@class hop.Tape
---@field steps hop.Step[]
---@field thread thread? that it runs in, while it does; LuaJIT's main one has no name
---@field versions table<integer, integer> for each variable that it tracks, that of its storage

local tape = {}

---@type table<hop.Tensor, integer>
local variable_of = setmetatable({}, { __mode = "k" })
local last_variable = 0

---Weak, since a coroutine may be dropped with its tape running.
---@type table<hop.Tape, true>
local running = setmetatable({}, { __mode = "k" })

local function new_variable(t)
  last_variable = last_variable + 1
  variable_of[t] = last_variable
  return last_variable
end

---Whether a tape runs in this coroutine, or in one that has resumed it.
---@return boolean
function tape.surrounds_caller()
  for each in pairs(running) do
    local status = each.thread and coroutine.status(each.thread) or "running"
    if status == "running" or status == "normal" then
      return true
    end
  end
  return false
end

---For when the calls that were being recorded will never return.
function tape.stop_all()
  for each in pairs(running) do
    running[each] = nil
  end
  op.set_recorder(nil)
end

---@param t any
---@return integer?
function tape.variable(t)
  return variable_of[t]
end

local function is_tracked(value)
  if variable_of[value] then
    for each in pairs(running) do
      if each.versions[variable_of[value]] then
        return true
      end
    end
  end
  return false
end

---Whether a value is, or holds, a tensor that a running tape tracks.
---@param value any
---@return boolean
function tape.tracks(value)
  if type(value) ~= "table" then
    return is_tracked(value)
  end
  local found, searched = nil, 0 -- the tables inside, as a list and as a set
  while value do
    for _, item in pairs(value) do
      if is_tracked(item) then
        return true
      elseif type(item) == "table" and not (found and found[item]) then
        found = found or {}
        found[#found + 1], found[item] = item, true
      end
    end
    searched = searched + 1
    value = found and found[searched]
  end
  return false
end

---@param name string
function tape.refuse(name, ...)
  if tape.tracks({ ... }) then
    refuse(name, "cannot be used on a tensor that is being differentiated; see hop.stop_gradient")
  end
end

---Refuses a tracked tensor where no gradient could reach it.
local function check_arguments(record, arguments)
  local options = arguments[#record.inputs + 1]
  if type(options) == "table" and options.out then
    refuse(record.name, "out cannot be used with a tensor that is being differentiated")
  end
  for i = 1, arguments.n do
    local name = record.inputs[i]
    local takes_gradient = name and not (record.constants and record.constants[name])
    if type(arguments[i]) == "table" then
      takes_gradient = record.lists and record.lists[name]
      if takes_gradient then
        values.need_list(record.name, name, arguments[i])
      end
    end
    if not takes_gradient and tape.tracks(arguments[i]) then
      local message = "%s cannot hold a tensor that is being differentiated"
      refuse(record.name, message, name or "the options")
    end
  end
end

local IS_NATIVE = {}
for _, functions in ipairs({ core.ops, core.methods }) do
  for _, native in pairs(functions) do
    IS_NATIVE[native] = true
  end
end

local function untracked(value)
  if not tape.tracks(value) then
    return value
  elseif type(value) ~= "table" then
    return values.is_live(value) and values.share(value) or value
  end
  local copy = {}
  for key, item in pairs(value) do
    copy[key] = type(item) == "table" and item or untracked(item)
  end
  return copy
end

---The calls inside a forward written in Lua are not recorded: its backward answers for them.
local function run_unseen(record, forward, arguments)
  local unseen = {}
  for i = 1, arguments.n do
    unseen[i] = untracked(arguments[i])
  end
  local results = pack(forward(unpack(unseen, 1, arguments.n)))
  if tape.tracks(results) then
    refuse(record.name, "the forward uses a tensor that is being differentiated, but is no input")
  end
  for i = 1, results.n do
    if type(results[i]) == "table" and tree.leaves(record.name, { results[i] }, "result")[1] then
      refuse(record.name, "cannot be differentiated, as the forward returns a table of tensors")
    end
    -- The forward may have kept the handle, and may return it again.
    results[i] = values.is_float(results[i]) and values.share(results[i]) or results[i]
  end
  return results
end

---Turns on the option that the record `saves`, and tells whether the caller had it off.
local function ask_for_saved(record, arguments)
  local last = #record.inputs + 1
  local given = arguments[last]
  if given ~= nil and type(given) ~= "table" then
    return false
  elseif given and (given[record.saves] or given[record.saves_unless]) then
    return false
  end
  arguments[last], arguments.n =
    values.merged(given, { [record.saves] = true }), math.max(arguments.n, last)
  return true
end

---Whether a tape tracks an input. One that has changed no longer is what the tape says it is.
local function takes_part(each, record, name, input)
  local found = false
  if type(input) == "table" and record.lists and record.lists[name] then
    for _, item in ipairs(input) do
      found = takes_part(each, record, name, item) or found
    end
  elseif each.versions[variable_of[input]] then
    found = true
    if each.versions[variable_of[input]] ~= core.storage_version(input) then
      refuse(record.name, "%s was changed through another handle while being differentiated", name)
    end
  end
  return found
end

local function remember(record, arguments, results)
  local has_float = false
  for i = 1, results.n do
    if values.is_float(results[i]) then
      new_variable(results[i])
      has_float = true
    end
  end
  if not has_float then
    return
  end
  local step = Step.new(record, arguments, results, variable_of)
  for each in pairs(running) do
    local involved = false
    for i, name in ipairs(record.inputs) do
      involved = takes_part(each, record, name, arguments[i]) or involved
    end
    if involved then
      each.steps[#each.steps + 1] = step
      for i, variable in pairs(step.variables) do
        each.versions[variable] = core.storage_version(results[i])
      end
    end
  end
end

---Records a call of a built-in op or view that has been made already, by a gradient rule.
---@param name string
---@param arguments any[] the inputs, then the options
---@param results hop.Tensor[]
function tape.add_call(name, arguments, results)
  if tape.tracks(arguments) then
    remember(views[name] or rules[name], arguments, pack(unpack(results)))
  end
end

---A built-in op's trailing optional inputs may be left out, and its options then come early.
local function put_options_last(record, arguments)
  local last, place = arguments.n, #record.inputs + 1
  if record.optional[record.inputs[last]] and type(arguments[last]) == "table" then
    arguments[place], arguments[last], arguments.n = arguments[last], nil, place
  end
end

---The options with constants for their tensors. A user's op must declare which those are, or a
---parameter passed there would silently get no gradient.
local function with_constants(record, options)
  if not record.user then
    return untracked(options)
  end
  options = values.merged(options)
  for name in pairs(record.tensor_options or {}) do
    options[name] = untracked(options[name])
  end
  return options
end

---@type hop.Recorder
local function record_call(subject, forward, ...)
  local arguments = pack(...)
  if not tape.tracks(arguments) then
    return forward(...)
  end
  local name = subject --[[@as string]]
  local record = type(subject) == "table" and subject or views[name] or rules[name]
  if not record then -- copy_from, fill and as_strided
    return tape.refuse(name, ...)
  end
  if record.optional and not record.user then
    put_options_last(record, arguments)
  end
  local place = #record.inputs + 1
  if type(arguments[place]) == "table" and not arguments[place].out then
    arguments[place] = with_constants(record, arguments[place])
  end
  check_arguments(record, arguments)
  local hides_saved = record.saves and ask_for_saved(record, arguments)
  local results = IS_NATIVE[forward] and pack(forward(unpack(arguments, 1, arguments.n)))
    or run_unseen(record, forward, arguments)
  remember(record, arguments, results)
  -- A user's op saves its last result, and a built-in one all but its first.
  return unpack(results, 1, not hides_saved and results.n or record.user and results.n - 1 or 1)
end

---Calls `f` with a list of new handles on `tensors`, and records what it does with them.
---@param tensors hop.Tensor[]
---@param f fun(handles: hop.Tensor[]): any
---@return hop.Tape recorded, integer[] variables, any result
function tape.record(tensors, f)
  local recorded, handles, variables = { steps = {}, versions = {} }, {}, {}
  for i, t in ipairs(tensors) do
    handles[i] = op.methods.flip(t, {}) -- a step on the tapes around this one
    variables[i] = variable_of[handles[i]] or new_variable(handles[i])
    recorded.versions[variables[i]] = core.storage_version(t)
  end
  running[recorded], recorded.thread = true, coroutine.running()
  op.set_recorder(record_call)
  local ok, result = pcall(f, handles)
  if ok and not running[recorded] then -- a coroutine that outlived tape.stop_all
    ok, result = false, "the differentiation was stopped"
  end
  running[recorded], recorded.thread = nil, nil
  op.set_recorder(next(running) and record_call)
  if not ok then
    error(result, 0)
  end
  return recorded, variables, result
end

return tape
