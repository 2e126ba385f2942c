-- Lua values for any argument, as source text, so that a call can be printed and run again.
local core = require "hop.core"
local hop = require "hop"

local values = {}

local function lines(text)
  local list = {}
  for item in text:gmatch "%s*([^;]+);" do
    list[#list + 1] = item
  end
  return list
end

---What functions mostly want. With these a search soon finds calls that are accepted.
values.PLAIN = lines [[
  x(2, 3); x(2, 3); x(3, 3); x(3); x(); x(2, 3):to "int64"; x(2, 3):to "bool"; x(2, 3):to "float16";
  nil; true; false; 0; 1; 2; -1; 0.5; {}; {0}; {1, 0}; {2, 3}; {3, 3}; {{1, 0}, {0, 2}};
  {x(2, 3), x(2, 3)}; "cpu"; "int32"; "x"; "x.npy"; "0, :"; double;
]]

---No string has a slash, so none names a file outside the current folder. No number asks for work
---that is possible but long.
values.HOSTILE = lines [[
  0/0; 1/0; -1/0; -1/(1/0); 1e308; -1e308; 5e-324; 2^63; -2^63; 2^62; 2^59; 2^53; 2^40; -2^40; 2^32;
  2^32 + 1; 2^31; -2^31; -2^31 - 1; largest; -largest; -largest - 1; 16; 17; -17; -2; 3;
  ""; "\0"; "cpu\0"; "x\0.npy"; "x.safetensors"; "%s%n%d"; "\255"; "1"; "gpu:-1"; "gpu:4294967296";
  "shape"; "__gc"; "LEFT_LEFT"; ("x"):rep(1e5); ("1,"):rep(1e4);
  freed(); x(0); x(0, 3); x(2, 0); x(0):reshape {2^40, 0}; x(0):reshape {0, 2^58};
  x(0):reshape {0, 2^29, 2^30};
  x(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3); x(3):expand {2, 3}; x(3, 2):transpose(0, 1);
  x(2, 3):flip(); x(2, 3) * (0/0); (x(2, 3) * 1e30):to "int64"; x(2, 3):to "uint8"; escaped();
  {freed()}; {x(3), freed()}; {x = x(3)}; {0/0}; {-1, -1}; {2^40, 0}; {0, 2^40}; {2^31, 2^31};
  {largest, largest}; {-largest - 1, largest}; {{largest, largest}, {-largest - 1, 0}};
  {1, nil, 3}; {[0] = 1}; {[true] = 1, [false] = 2}; {[{}] = 1}; {[x(3)] = x(3)}; {["\0"] = 1};
  {1, "a"}; {{1}, {1, 2}}; {"x", "x"}; long; sparse; cyclic(); cyclic(x(3)); deep; nest(16, 1);
  nest(17, 1); nest(300, x(3)); shared(60, 2, 1); shared(60, 2, x(3)); shared(5, 1000, {});
  meta(raise); meta(raise, {2, 3}); meta(raise, {x(3)}); meta(free_all); meta(free_all, {x(3)});
  meta(free_all, {2, 3}); setmetatable({}, {__index = function() return 1 end});
  setmetatable({1}, {__len = function() return 2^40 end}); setmetatable({}, {__metatable = 1});
  setmetatable({"x"}, {__index = function() return "x" end});
  setmetatable({x(3)}, {__index = function() return hop.ones {3} end});
  setmetatable({}, core.tensor_metatable);
  io.stdin; closed_file; select(2, core.storage_version(x(3))); coroutine.create(double);
  program(); built(program()); built(program(x(2, 3))); program(x(3));
  raise; free_all; function() coroutine.yield() end; function() end; function(...) return ... end;
  function(t) free_all() return t end; function() return freed() end; function() return deep end;
  function(t) return cyclic(t) end; function(t) return shared(60, 2, t) end;
  function() return core.programs.add_argument(x(3) + 1) end;
]]
if package.loaded.jit then
  for _, text in ipairs(lines [[-1ULL; 1LL; 1i; require "ffi".new "int[2]"; newproxy();]]) do
    table.insert(values.HOSTILE, text)
  end
end

local made = {}
local names = setmetatable({ hop = hop, core = core }, { __index = _G })

names.largest = rawget(math, "maxinteger") or load "return 9223372036854775807LL"()

---A new tensor of this shape.
function names.x(...)
  made[#made + 1] = hop.rand({ ... })
  return made[#made]
end

function names.filled(shape, dtype, elements)
  made[#made + 1] = hop.tensor(elements, { shape = shape, dtype = dtype })
  return made[#made]
end

function names.freed()
  local t = names.x(3)
  t:free()
  return t
end

function names.free_all()
  for _, t in ipairs(made) do
    t:free()
  end
end

function names.double(t)
  return hop.add(t, t)
end

function names.raise()
  error("the caller's own error", 0)
end

function names.escaped()
  local throw = hop.compile(function(t)
    error(t + 1)
  end)
  return (select(2, pcall(throw, names.x(2, 3))))
end

function names.program(t)
  return core.programs.record(function()
    core.programs.add_result(names.double(t and core.programs.add_argument(t) or names.x(3)))
  end, "")
end

function names.built(program)
  core.programs.build(program, 1)
  return program
end

function names.cyclic(item)
  local t = { false, item }
  t[1] = t
  return t
end

---Each of its `depth` levels holds the next `width` times, so it is small but has countless paths.
function names.shared(depth, width, item)
  for _ = 1, depth do
    local level = {}
    for i = 1, width do
      level[i] = item
    end
    item = level
  end
  return item
end

function names.nest(depth, item)
  return names.shared(depth, 1, item)
end

function names.meta(f, t)
  local metatable = {}
  for name in ("index newindex len pairs call eq lt le add concat tostring"):gmatch "%a+" do
    metatable["__" .. name] = function()
      f()
      return name == "pairs" and next or name == "len" and 0 or name == "tostring" and "" or nil, {}
    end
  end
  return setmetatable(t or {}, metatable)
end

names.deep, names.long, names.sparse = names.nest(1e5, 1), names.shared(1, 300, 1), {}
for power = 40, 0, -1 do
  names.sparse[2 ^ power] = 1 -- its length may be any of these
end
names.closed_file = io.tmpfile()
names.closed_file:close()

---@param text string expressions, with commas between them
---@return ...
function values.evaluate(text)
  made = {}
  return assert(load("return " .. text, "=values", "t", names))()
end

return values
