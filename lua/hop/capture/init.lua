-- Traces a function, together with all that it reads and writes outside itself.
--
--   signature.lua  makes the key by which a call's arguments find their traces
--   outside.lua    knows which objects the function did not make
--   places.lua     reads, writes and names a field, an upvalue, a metatable or a length
--   journal.lua    notes the function's reads and writes of those, and can undo the writes
--   observer.lua   turns each instruction that `programs.watch` reports into reads and writes
--   natives.lua    says what functions written in C read and write
--   own.lua        tells hop's own Lua code from the user's
--   guards.lua     checks before each replay that the reads would give the same values
--   outcome.lua    builds the results and repeats the assignments after each replay
--   aliasing.lua   traces again if a tensor that the function writes overlaps another
--   runaway.lua    detects a function that would need a new trace at every call
local Guards = require "hop.capture.guards"
local Observer = require "hop.capture.observer"
local Outcome = require "hop.capture.outcome"
local core = require "hop.core"
local own = require "hop.capture.own"
local places = require "hop.capture.places"
local values = require "hop.values"

local programs = core.programs

---@class hop.Trace
---@field guards hop.Guards
---@field program? userdata yet to be built
---@field minds_aliasing boolean whether the program suits only some tensors of the right layouts
---@field outcome? hop.Outcome
---@field obstacle? string why there is no program, and the function itself must be called
---@field is_transient? boolean whether that holds for this call alone
---@field used? integer when it last served

---@param observer hop.Observer
---@param f function
---@param arguments { n: integer, [integer]: any }
local function introduce(observer, f, arguments)
  observer:pin(f, "f")
  for i = 1, arguments.n do
    local argument = arguments[i]
    local name = type(f) == "function" and debug.getlocal(f, i) or "argument " .. i
    if observer.slot_of[argument] then
      observer.names[observer.slot_of[argument]] = name
    elseif places.is_object(argument) then
      observer:pin(argument, name)
    end
  end
end

---The call has no effect, because the function's assignments are undone.
---@param f function
---@param arguments { n: integer, [integer]: any }
---@param tensors hop.Tensor[] among them, in the order in which the program takes them
---@param positions table<any, integer> from the signature
---@param earlier? userdata a program of the same call, whose arguments overlap where it writes
---@return hop.Trace
return function(f, arguments, tensors, positions, earlier)
  local observer, results, outcome = Observer.new(positions), values.pack(), nil
  local function call()
    results = values.pack(f(values.unpack(arguments, 1, arguments.n)))
  end
  local recorded, program = pcall(programs.record, function()
    for _, tensor in ipairs(tensors) do
      observer:stand_in(tensor)
    end
    introduce(observer, f, arguments)
    local returned, was_watched, why_not = pcall(programs.watch, call, observer)
    observer:undo()
    if not returned then
      error(was_watched, 0)
    elseif not was_watched then
      observer.is_transient = true
      observer:give_up(why_not or "it runs inside a finalizer or a debug hook")
    elseif observer.obstacle then -- the function caught the error
      observer:give_up(observer.obstacle)
    end
    observer:allow_for_caught_errors()
    outcome = Outcome.new(observer, results, observer:settle())
  end, own.prefix, earlier)
  observer:restore()
  if not recorded and not observer.has_given_up then
    error(program, 0)
  end
  return {
    guards = Guards.new(observer),
    program = recorded and program or nil,
    minds_aliasing = recorded and programs.minds_aliasing(program),
    outcome = outcome,
    obstacle = observer.obstacle,
    is_transient = observer.is_transient,
  }
end
