-- The registry of ops, and the one path by which Lua calls any of them.
local op = {}

---The arguments of one call. A key that names an input holds its `hop.SampleTensor`, or the value
---itself for one of the record's `constants`. Every other key is an option.
---@alias hop.Sample table<string, any>

---A shape, and how to choose the values that fill it.
---@class hop.SampleTensor
---@field [integer] integer
---@field among? number[] the only values to use, for ties, NaN and the like
---@field bound? integer makes it a tensor of indices into an axis of this length

---What a backward may use of the forward's call.
---@class hop.Saved
---@field inputs any[] the positional arguments
---@field output any the first result
---@field outputs? any[] every result

---All that hop knows of an op. Checks and benchmarks need no other code.
---@class hop.Record
---@field name string
---@field inputs string[] the positional arguments, in order
---@field constants? table<string, true> the inputs that are Lua values, not tensors
---@field options? table<string, any> names and defaults; false where there is no fixed default
---@field forward fun(...): ... takes the inputs, then the options
---@field backward? fun(dy: any, saved: hop.Saved, o: table): ... a gradient per float input
---@field reference? fun(...): ... `forward` on float64 CPU tensors, given every option
---@field reference_backward? fun(dy: any, saved: hop.Saved, o: table): ... `backward`, likewise
---@field dtypes? string[] of the forward; all eight if absent. A backward takes the floats.
---@field result_dtypes? fun(dtype: string): ... where a result has not the input's dtype
---@field rounds? { forward: boolean?, backward: boolean? } the directions that do arithmetic
---@field samples? hop.Sample[] calls that must agree with the references
---@field errors? hop.Sample[] calls that must be refused, each with part of its `message`
---@field bytes? fun(saved: hop.Saved, o: table): number, number least traffic, forward and backward

---@type table<string, hop.Record>
op.records = {}

---@type table<string, function>
op.functions = {}

---Every call of an op comes through here. The arguments go on untouched, so that the op itself
---sees, and refuses, a surplus one.
---@param record hop.Record
local function apply(record, ...)
  return record.forward(...)
end

---Registers an op, in place of any other of its name.
---@param record hop.Record
---@return function
function op.define(record)
  local function call(...)
    return apply(record, ...)
  end
  op.records[record.name], op.functions[record.name] = record, call
  return call
end

---A copy of `given` with the record's default for each option that it lacks.
---@param record hop.Record
---@param given? table
---@return table
function op.with_defaults(record, given)
  local options = {}
  for name, default in pairs(record.options or {}) do
    options[name] = default
  end
  for name, value in pairs(given or {}) do
    options[name] = value
  end
  return options
end

---The bytes that the elements of a tensor take.
---@return number
function op.bytes(tensor)
  return tensor:numel() * tensor.itemsize
end

return op
