-- Calls every function of hop, hop.extra and hop.core with any values, prints the calls at which it
-- is at fault, and exits with 1 if there are any. It writes files, and asks for huge tensors, so
-- run it through confined.lua, as fuzz_spec.lua does.
--
--   calls.lua COUNT [SEED]    that many calls of each function
--
-- After a crash, the file last-call starts with the call.
local core = require "hop.core"
local hop = require "hop"
local oracle = require "spec.fuzz.oracle"
local seeds_of = require "spec.fuzz.seeds"
local values = require "spec.fuzz.values"
local pack, sorted_keys, unpack =
  require("hop.values").pack, require("hop.values").sorted_keys, require("hop.values").unpack

local count, seed = assert(tonumber((...))), tonumber(select(2, ...) or 0)
local random, report = math.random, print
_G.print = function() end -- hop.explain's
oracle.bytes = 2 ^ 30

local function pick(list)
  return list[random(#list)]
end

local function spell(recipe)
  if type(recipe) == "string" then
    return recipe
  end
  local items = {}
  for i, key in ipairs(sorted_keys(recipe)) do
    items[i] = (type(key) == "string" and key .. " = " or "") .. spell(recipe[key])
  end
  return "{" .. table.concat(items, ", ") .. "}"
end

---A copy with one value replaced or added, at any depth.
---@param fields string[] the names that a table may gain
---@param choices string[]
local function changed(recipe, fields, choices, is_call)
  local copy, keys = {}, sorted_keys(recipe)
  for key, item in pairs(recipe) do
    copy[key] = item
  end
  local key = keys[1] and random(4) > 1 and pick(keys)
    or not is_call and random(4) > 1 and pick(fields)
    or #recipe + 1
  if type(copy[key]) == "table" and random(4) > 1 then
    copy[key] = changed(copy[key], fields, choices)
  elseif random(8) == 1 then
    copy[key] = changed({}, fields, choices)
  else
    copy[key] = pick(choices)
  end
  return copy
end

---What has been learnt of one function.
local function new_search(seeds)
  return { accepted = { unpack(seeds or {}) }, refused = { {} }, fields = { "x" }, seen = {} }
end

---A call that ends in a new way is built upon, and so are the names that a refusal lists.
local function learn(search, recipe, message)
  local kind = message and message:sub(1, 200):gsub("got .*", ""):gsub('".*"', ""):gsub("%A", "")
  if not message then
    search.accepted[math.min(#search.accepted + 1, random(5, 50))] = recipe
  elseif not search.seen[kind] then
    search.seen[kind] = true
    table.insert(search.refused, recipe)
    local listed = message:match "s are (.*)" or message:match "none of (.*)" or ""
    for name in listed:gmatch "[%a_]+" do
      search.fields[#search.fields + 1] = load("local " .. name) and name or nil -- not a keyword
    end
  end
end

-- Ops take another path while a tape or a trace is running.
local SETTINGS = {
  [""] = function(f, ...)
    return f(...)
  end,
  ["in hop.vjp, "] = function(f, ...)
    local arguments = pack(...)
    local y, pullback = hop.vjp(function(first)
      return (f(first, unpack(arguments, 2, arguments.n)))
    end, arguments[1])
    pullback(y)
  end,
  ["in hop.compile, "] = function(f, ...)
    hop.compile(f)(...)
  end,
}

local last_call = assert(io.open("last-call", "w"))
local calls, accepted, faults, reported = 0, 0, 0, {}

---@return string call, table? results
local function try(name, f, search, is_plain)
  local from = search.accepted[1] and random(4) > 1 and search.accepted or search.refused
  local base = from[math.max(random(#from), random(#from))]
  local choices = (is_plain or random(3) == 1) and values.PLAIN or values.HOSTILE
  local recipe = random(20) == 1 and base or changed(base, search.fields, choices, true)
  local setting = not name:find "^core"
      and not is_plain
      and random(4) == 1
      and pick(sorted_keys(SETTINGS))
    or ""
  local text = spell(recipe):sub(2, -2)
  local call, arguments, results = ("%s(%s)"):format(name, text), pack(values.evaluate(text)), nil
  assert(last_call:seek "set" and last_call:write(setting, call, "\n") and last_call:flush())
  local fault, message = oracle.judge(function()
    results = pack(SETTINGS[setting](f, unpack(arguments, 1, arguments.n)))
  end)
  core.end_guards()
  hop.set_threads(1)
  -- hop.core is no part of the contract, and may leave the wording to Lua.
  if fault and not (name:find "^core" and fault:find "^it raises") then
    faults = faults + 1
    local kind = fault:find "^it raises" and fault or name .. fault
    if not reported[kind] then
      reported[kind] = true
      report(("%s%s: %s"):format(setting, call, fault))
    end
  elseif setting == "" and not fault then
    learn(search, recipe, message)
  end
  calls, accepted = calls + 1, accepted + (results and 1 or 0)
  return call, results
end

local function is_callable(value)
  local metatable = type(value) == "table" and getmetatable(value)
  return type(value) == "function" or type(metatable) == "table" and metatable.__call ~= nil
end

local functions, never_accepted, is_done = 0, {}, {}

local function search_function(name, f)
  local seeds = seeds_of[name:match "[^.]*%.[^.]*$"] or seeds_of[name:match "[^.]*$"] or {}
  local search, next_search = new_search(seeds), new_search(seeds.next)
  math.randomseed(seed * 1000 + functions)
  for _ = 1, 500 do -- hostile values go deepest in a call that is otherwise right
    if search.accepted[1] then
      break
    end
    try(name, f, search, true)
  end
  for _ = 1, count * (seeds.next and 3 or 1) do
    local call, results = try(name, f, search)
    for i = 1, results and seeds.next and results.n or 0 do
      if is_callable(results[i]) then
        try(call, results[i], next_search)
      end
    end
  end
  functions, never_accepted[#never_accepted + 1] =
    functions + 1, not search.accepted[1] and name or nil
end

local function walk(name, value)
  if type(value) == "function" and not is_done[value] then
    is_done[value] = true
    search_function(name, value)
  elseif type(value) == "table" then
    for _, key in ipairs(sorted_keys(value)) do
      walk(name .. "." .. key, value[key])
    end
  end
end

io.stdout:setvbuf "line"
walk("hop", hop)
walk("extra", require "hop.extra")
walk("core", core)
report("No call was accepted by " .. table.concat(never_accepted, " "))
report(("%d functions, of which %d accepted a call"):format(functions, functions - #never_accepted))
report(("%d calls, %d accepted, %d faults"):format(calls, accepted, faults))
os.exit(faults == 0, true)
