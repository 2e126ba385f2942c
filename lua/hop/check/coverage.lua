-- Which entries of an op's `kernels` its cases reach. On the CPU, where the fallback serves, each
-- is rehearsed too: it is called, and the kernels that it calls are compiled but not launched.
local core = require "hop.core"
local finally = require "hop.finally"
local hop = require "hop"
local observers = require "hop.kernel.observers"
local test_runtime = require "hop.check.test_runtime"
local values = require "hop.values"

local coverage = {}

---By an entry's label: true if it ran, or else what became of its rehearsal.
---@alias hop.Coverage table<string, true|string>

-- Every version of these compilers that hop takes knows these targets.
local COMPILERS = { { name = "hipRTC", target = "gfx90a" }, { name = "NVRTC", target = "sm_80" } }

local function label_of(number, direction)
  return ("kernels[%d].%s"):format(number, direction)
end

---A kernel may be for one vendor alone, so it is enough that one compiler takes it.
---@param text_for fun(target: string): string
---@return string? compiler that took it, or the first that did not; nil if there is none
---@return string? errors
local function compile(text_for)
  local refuser, errors
  for _, compiler in ipairs(COMPILERS) do
    local compiles, problem = pcall(core.compile, text_for(compiler.target), compiler.target)
    if compiles then
      return compiler.name
    elseif not refuser and not problem:find("found no " .. compiler.name, 1, true) then
      refuser, errors = compiler.name, problem
    end
  end
  if refuser then
    return refuser, errors
  end
  local compiles, output = test_runtime.compile(text_for(COMPILERS[1].target))
  return compiles ~= nil and "g++" or nil, compiles == false and output or nil
end

local function dtypes_of(...)
  local names = {}
  for i = 1, select("#", ...) do
    local argument = select(i, ...)
    names[#names + 1] = hop.is_tensor(argument) and argument.dtype or nil
  end
  return table.concat(names, ", ")
end

---@class hop.Rehearsals
---@field package compilers table<hop.Kernel, table<string, string|false>> by the call's dtypes
---@field package notes table<string, table<string, true>> by label
---@field failure? string
local Rehearsals = {}
Rehearsals.__index = Rehearsals

---Compiles a kernel once for each set of dtypes.
---@param label string
---@param kernel hop.Kernel
---@param dtypes string
---@param text_for fun(target: string): string
---@return string note
function Rehearsals:compile(label, kernel, dtypes, text_for)
  local name, known = kernel.declared.name, self.compilers[kernel] or {}
  self.compilers[kernel] = known
  if known[dtypes] == nil and not self.failure then
    local compiler, errors = compile(text_for)
    known[dtypes] = compiler or false
    if errors then
      local _, message = pcall(kernel.compiling, kernel, error, errors, 0)
      local failure = "%s does not compile with %s, given %s\n%s"
      self.failure = failure:format(label, compiler, dtypes, message)
    end
  end
  return known[dtypes] and ("%s compiles with %s"):format(name, known[dtypes])
    or ("found no compiler for %s"):format(name)
end

---Nothing writes a kernel's results, so whatever the entry makes of them is passed over.
---@param label string
---@param entry function
function Rehearsals:run(label, entry, ...)
  local notes, outer = self.notes[label] or {}, observers.call
  self.notes[label] = notes
  function observers.call(kernel, ...)
    if not kernel.rehearse then
      error("it has nothing to compile", 0)
    end
    local dtypes = dtypes_of(...)
    return kernel:rehearse(function(text_for)
      notes[self:compile(label, kernel, dtypes, text_for)] = true
    end, ...)
  end
  pcall(entry, ...)
  observers.call = outer
end

---Calls `f`, which runs cases of the op.
---@param record hop.Record
---@param f function
---@return hop.Coverage reached
---@return string? failure of a kernel to compile
function coverage.watch(record, f)
  local reached, is_on_cpu, outer = {}, hop.device() == "cpu", observers.entry
  local rehearsals = setmetatable({ compilers = {}, notes = {} }, Rehearsals)
  function observers.entry(called, direction, number, serves, chosen)
    if called ~= record or not serves and not is_on_cpu then
      return chosen
    end
    local label = label_of(number, direction)
    local function note_return(...)
      reached[label] = true
      return ...
    end
    return function(...)
      if serves then
        return note_return(chosen(...))
      end
      rehearsals:run(label, record.kernels[number][direction], ...)
      return chosen(...)
    end
  end
  finally(function()
    observers.entry = outer
  end, f)
  for label, notes in pairs(rehearsals.notes) do
    reached[label] = table.concat(values.sorted_keys(notes), "; ")
  end
  return reached, rehearsals.failure
end

---Says of each entry that did not run why not. On a GPU that is a failure, unless the options have
---left cases out.
---@param command "check"|"gradcheck"
---@param record hop.Record
---@param reached hop.Coverage
---@param is_narrowed? boolean
---@return string[] notes, string? failure
function coverage.judge(command, record, reached, is_narrowed)
  local notes, is_on_cpu = {}, hop.device() == "cpu"
  local directions = command == "check" and { "forward", "backward" } or { "backward" }
  for number, entry in ipairs(record.kernels or {}) do
    for _, direction in ipairs(directions) do
      local label = label_of(number, direction)
      local why = reached[label] or "no case reached it"
      if entry[direction] and why ~= true then
        notes[#notes + 1] = label .. " did not run" .. (why == "" and "" or ": " .. why)
      end
    end
  end
  if not notes[1] or is_narrowed and not is_on_cpu then
    return notes
  elseif is_on_cpu then
    notes[#notes + 1] = "To run kernels with no GPU, add --simulate."
    return notes
  end
  notes[#notes + 1] = "Add a sample to which it applies, and no earlier entry does."
  return {}, table.concat(notes, "\n")
end

return coverage
