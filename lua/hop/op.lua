-- The registry of ops, and the one path by which Lua calls any of them.
local core = require "hop.core"
local finally = require "hop.finally"

local op = {}

---The arguments of one call. A key that names an input holds its `hop.SampleTensor`, or the value
---itself for one of the record's `constants`. `dtypes` narrows the record's, and every other key
---is an option, which for one of `tensor_options` is described as an input is.
---@alias hop.Sample table<string, any>

---A shape, and how to choose the values that fill it.
---@class hop.SampleTensor
---@field [integer] integer
---@field among? number[] the only values to use, for ties, NaN and the like
---@field bound? integer makes it a tensor of indices into an axis of this length
---@field within? number[] the least and the greatest value
---@field values? number[] the very values, in row-major order
---@field dtype? hop.Dtype its own, whatever that of the other inputs

---What a backward may use of the forward's call.
---@class hop.Saved
---@field inputs any[] the positional arguments
---@field output any the first result
---@field outputs? any[] every result
---@field wanted? table<integer, true> the inputs whose gradients are needed; all if absent

---All that hop knows of an op. Checks and benchmarks need no other code.
---@class hop.Record
---@field name string
---@field user? true on the copy that `hop.op` registers
---@field inputs string[] the positional arguments, in order
---@field constants? table<string, true> the inputs that are Lua values, not tensors
---@field lists? table<string, true> the inputs that are lists of tensors
---@field optional? table<string, true> the inputs that may be absent, and are then false
---@field options? table<string, any> names and defaults; false where there is no fixed default
---@field tensor_options? table<string, true> the options that are tensors
---@field forward fun(...): ... takes the inputs, then the options
---@field compose? fun(...): ... a forward made of ops, from which `hop.op` derives the rest
---@field backward? fun(dy: any, saved: hop.Saved, o: table): ... a gradient or false per input
---@field run_rule? function a built-in's backward in the form that is quickest for a tape
---@field kernels? table[] other forwards and backwards, for the calls to which each applies
---@field needs? string[] the inputs, and "output", whose values the backward reads; all if absent
---@field needs_in_16_bits? string[] the same for a 16-bit result, if a built-in's rule needs others
---@field saves? string an option that adds a last result, which differentiation asks for itself
---@field saves_unless? string an option, given which the backward needs no such result
---@field reference? fun(...): ... `forward` on float64 CPU tensors, given every option
---@field is_own_reference? boolean whether `compose` stands in for a reference
---@field reference_backward? fun(dy: any, saved: hop.Saved, o: table): ... `backward`, likewise
---@field dtypes? string[] of the forward; all if absent. A backward takes the floats.
---@field domain? number[] the least and the greatest value that checks and benchmarks draw
---@field result_dtypes? fun(dtype: string, inputs: any[], o: table): ... if not the input's dtype
---@field rounds? { forward: boolean?, backward: boolean? } the directions that do arithmetic
---@field ulps? table<string, number|"estimated"> by direction, the units in the last place allowed
---@field wraps? boolean whether integer results wrap around
---@field depth? "full"|"light" of hop's own specs; light if many ops share its kernels' code
---@field samples? hop.Sample[] calls that must agree with the references
---@field errors? hop.Sample[] calls that must be refused, each with part of its `message`
---@field bytes? fun(saved: hop.Saved, o: table): number, number least traffic, forward and backward

---Takes the place of every call while something is being differentiated.
---@alias hop.Recorder fun(subject: hop.Record|string, forward: function, ...): ...

-- There is one metatable in a Lua state, so a second copy of hop cannot miss the first's calls.
-- `bystander` is the recorder that `op.unrecorded` has installed, which checks but records nothing.
---@type { recorder: hop.Recorder?, bystander: hop.Recorder? }
local shared = core.tensor_metatable

---Every call of an op or a view comes through here. The arguments go on untouched, so that the op
---itself sees, and refuses, a surplus one.
---@param subject hop.Record|string a record, or the name of a built-in whose record is yet to load
---@param forward function
---@return function
function op.hook(subject, forward)
  return function(...)
    if shared.recorder then
      return shared.recorder(subject, forward, ...)
    end
    return forward(...)
  end
end

---For each hook that is written in C, the function of `hop.core` that it calls.
---@type table<function, function>
op.natives = {}

---Lua 5.4 has the hook in C too. It is quicker, and a tail call of it keeps the caller's line.
---@param name string
---@param native function of `hop.core`
---@return function
local function hook_native(name, native)
  if not core.hook then
    return op.hook(name, native)
  end
  local hooked = core.hook(name, native)
  op.natives[hooked] = native
  return hooked
end

---A function of hop's, as a script gets it. A tail call of one written in Lua would drop the frame
---whose line an error names, so Lua 5.4 enters it through C.
---@type fun(f: function): function
op.entry = core.entry or function(f)
  return f
end

---@type fun(value: any): boolean
op.is_entry = core.is_entry or function()
  return false
end

---@param new hop.Recorder?
function op.set_recorder(new)
  shared.recorder = new
end

---Set while a sample is checked, so that small ones reach what kernels keep for large work.
op.checking = false

---Whether any call may be recorded, if only for a coroutine that waits inside a differentiation.
---@return boolean
function op.recording()
  return shared.recorder ~= nil
end

---Whether the caller is inside a differentiation, so that calls must be made one by one.
---@return boolean
function op.differentiating()
  return shared.recorder ~= nil
    and shared.recorder ~= shared.bystander
    and require("hop.autograd.tape").surrounds_caller()
end

---Calls `f`, an op's forward, as if nothing were being differentiated. Raises if it then uses a
---tensor that is.
---@param name string the op's
---@param f function
function op.unrecorded(name, f, ...)
  local values, recorder, bystander = require "hop.values", shared.recorder, shared.bystander
  local function restore()
    shared.recorder, shared.bystander = recorder, bystander
  end
  function shared.bystander(_, forward, ...)
    if op.is_differentiated({ ... }) then
      values.refuse(name, "the forward uses a tensor that is being differentiated, but is no input")
    end
    return forward(...)
  end
  shared.recorder = shared.bystander
  return finally(restore, f, ...)
end

---Whether a value is a tensor being differentiated.
---@param value any
---@return boolean
function op.is_differentiated(value)
  return shared.recorder ~= nil and require("hop.autograd.tape").tracks(value)
end

---Raises if one of the values is a tensor being differentiated. For calls that have no backward.
---@param name string the caller's, for the message
function op.refuse_differentiated(name, ...)
  if shared.recorder then
    require("hop.autograd.tape").refuse(name, ...)
  end
end

---The record of a built-in op, whatever a user has registered under its name. That of a
---NAME_backward op has only what differentiation reads.
---@param name string
---@return hop.Record?
function op.find_builtin(name)
  return require("hop.ops").records[name] or require("hop.autograd.rules")[name]
end

---Users' ops, and behind them the built-in ones. Those of hop.extra are named as "extra.pdist".
---@type table<string, hop.Record>
op.records = setmetatable({}, {
  __index = function(records, name)
    local member = type(name) == "string" and name:match "^extra%.(.*)"
    if member and require("hop.extra")[member] then
      require("hop." .. name)
      return rawget(records, name)
    end
    return op.find_builtin(name)
  end,
})

---@type table<string, function>
op.functions = {}

---The function of a built-in op. Most scripts never need its record, which is left unloaded.
---@param name string
---@param forward function
---@return function
function op.declare(name, forward)
  op.functions[name] = hook_native(name, forward)
  return op.functions[name]
end

---Registers an op, in place of any other of its name.
---@param record hop.Record
---@return function
function op.define(record)
  local call = op.hook(record, record.forward)
  op.records[record.name], op.functions[record.name] = record, call
  return call
end

local NOT_RECORDED = [[size numel is_contiguous data_ptr totable item at free
  empty_like zeros_like ones_like full_like]]

---The methods of `hop.core`. Those that view, copy or change a tensor pass through the hook.
---@type table<string, function>
op.methods = {}
for name, method in pairs(core.methods) do
  op.methods[name] = hook_native(name, method)
end
for name in NOT_RECORDED:gmatch "%S+" do
  op.methods[name] = core.methods[name]
end

---A copy of `given` with the record's default for each option that it lacks.
---@param record hop.Record
---@param given? table
---@return table
function op.with_defaults(record, given)
  return require("hop.values").merged(record.options, given) -- start-up does not load it
end

---The bytes that the elements of a tensor take.
---@param tensor hop.Tensor
---@return number
function op.bytes(tensor)
  return tensor:numel() * tensor.itemsize
end

return op
