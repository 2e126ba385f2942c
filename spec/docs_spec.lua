-- Runs the examples of the manual, each page in a folder of its own.
--
-- In a `lua` block, a line `a --> b` says that a is the same as b; a block that starts with a
-- comment `-- NAME.lua` is that file. In a `console` block, each line after `$ ` is run, and must
-- print what follows it, with … for any text.
local Folder = require "spec.support.folder"
local hop = require "hop"
local host = require "spec.support.host"
local tensors = require "spec.support.tensors"

-- Every other page is reference. The last of these quotes a spec, and is not run.
local GUIDES = "api glossary tutorial adding-an-op from-pytorch architecture performance"
  .. " kernel-to-table test-runtime development"

local pages, reference_pages = {}, {}
for page in host.run("ls docs").stdout:gmatch "(%S+)%.md" do
  pages[#pages + 1] = page ~= "development" and page or nil
  reference_pages[#reference_pages + 1] = not GUIDES:find(page, 1, true) and page or nil
end

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read "a"
end

local function page_text(name)
  return read("docs/" .. name .. ".md")
end

---Globals under which the files of an example are those of the folder.
local function globals_within(folder)
  local globals = { hop = setmetatable({}, { __index = hop }), same = assert.same }
  for _, name in ipairs({ "save", "load", "inspect" }) do
    globals.hop[name] = function(path, ...)
      return hop[name](folder:path(path), ...)
    end
  end
  function globals.dofile(path)
    return assert(loadfile(folder:path(path), "t", globals))()
  end
  return setmetatable(globals, { __index = _G })
end

local function run_lua(example, folder, page)
  local code, claims = example:gsub("([^\n]+) %-%-> ([^\n]+)", "same(%2, %1);")
  assert.is_true(claims > 0, "the example claims nothing")
  assert(load(code, "=" .. page, "t", globals_within(folder)))()
end

-- On the CPU: what these print does not depend on the device, and each would compile many kernels.
local function run_console(session, folder)
  local prefix = ('export HOP_DEVICE=cpu PATH="$(realpath %s):$PATH"; cd %s; '):format(
    host.build,
    folder.root
  )
  for command, expected in ("\n" .. session):gsub("\n%$ ", "\n\1"):gmatch "\1([^\n]*)\n([^\1]*)" do
    local result = host.run(prefix .. command)
    local pattern = "^" .. expected:gsub("%p", "%%%0"):gsub("…", ".-") .. "$"
    assert(result.stdout:find(pattern), command .. " printed:\n" .. result.stdout .. result.stderr)
    assert.is_true(result.status == 0 or expected:find "FAILED" ~= nil, result.stderr)
  end
end

for _, page in ipairs(host.quick and reference_pages or pages) do
  describe("docs/" .. page .. ".md", function()
    local folder = Folder.between(setup, teardown)

    for language, example in page_text(page):gmatch "```(%a*)\n(.-)```" do
      local file = language == "lua" and example:match "^%-%- ([%w_]+%.lua)\n"
      if file then
        setup(function()
          folder:write(file, example)
        end)
      elseif language == "lua" or language == "console" and not host.quick then
        it(example:match "[^\n]*", function()
          (language == "lua" and run_lua or run_console)(example, folder, page)
        end)
      end
    end
  end)
end

describe("the manual", function()
  local function public_names()
    local names = {}
    for _, source in ipairs({ hop, require("hop.core").properties }) do
      for name in pairs(source) do
        names[#names + 1] = name
      end
    end
    return names
  end

  -- Every method is also a function of hop. A name in an example is not an entry.
  it("has a reference entry for every function, method and property", function()
    local prose = table.concat(reference_pages, " "):gsub("%S+", page_text):gsub("```.-```", "")
    for _, name in ipairs(public_names()) do
      assert(prose:find("`[%a ,=]-[.:]?%f[%w_]" .. name .. "[`({]"), name .. " has no entry")
    end
  end)

  it("lists every function in its index", function()
    local index = page_text "api"
    for _, module in ipairs({ hop, (require "hop.extra") }) do
      for name, value in pairs(module) do
        local listed = index:find("[`" .. name .. "(", 1, true)
        assert(listed or type(value) ~= "function", name .. " is not in docs/api.md")
      end
    end
  end)

  it("links only to files and headings that are there", function()
    for path in host.run("ls README.md docs/*.md").stdout:gmatch "%S+" do
      for file, anchor in read(path):gsub("```.-```", ""):gmatch "%]%(([%w_./-]*)#?([%w_-]*)%)" do
        local target = file == "" and path or (path:match ".*/" or "") .. file
        local opened <close> = assert(io.open(target))
        local found = anchor == ""
        for heading in (found and "" or "\n" .. opened:read "a"):gmatch "\n#+ ([^\n]*)" do
          found = found or heading:lower():gsub("[^%w _-]", ""):gsub(" ", "-") == anchor
        end
        assert(found, ("%s links to %s#%s"):format(path, file, anchor))
      end
    end
  end)

  if host.quick then
    return -- the guides bring many kernels, and nothing that is particular to a device
  end

  it("gives calls that work to those who come from PyTorch", function()
    local folder, text = Folder.for_test(finally), page_text "from-pytorch"
    local prelude, count = text:match("```lua\n(.-)```"):gsub("[^\n]* %-%-> [^\n]*", ""), 0
    for cell in text:match("\n| PyTorch | Torch7 | hop |(.-\n)\n"):gmatch "([^|]*)|\n" do
      for call in cell:gmatch "`(.-)`" do
        local globals = globals_within(folder)
        local code = load(prelude .. "return " .. call, call, "t", globals)
        assert(code or load(prelude .. call, call, "t", globals))()
        count = count + 1
      end
    end
    assert.is_true(count > 50)
  end)

  it("adds built-in ops that pass both checks", function()
    local folder, text = Folder.for_test(finally), page_text "adding-an-op"
    folder:run "mkdir shapes elementwise norms"
    folder:write("shapes/shift.c", text:match "```c\n(/%* shift.-)```")
    folder:write("elementwise/hardshrink.c", text:match "```c\n(/%* hardshrink.-)```")
    local composite = [[
      #include "ops/builder.h"
      enum { EPS };
      %s
      const hop_op hop_op_unit_power = {
        "unit_power", HOP_PARAMETERS({.name = "x"}),
        HOP_PARAMETERS({"eps", HOP_NUMBER, .default_value = 1e-5}), .compose = compose};]]
    local body = text:match "```c\n(static hop_status compose.-)```"
    folder:write("norms/unit_power.c", composite:format(body))
    local list = "${CC:-cc} -E -Isrc src/ops/*/*.c %s/*/*.c | lua5.4 scripts/list_ops.lua"
    folder:write("op_list.c", host.run(list:format(folder.root)).stdout)
    local link = "b=%s; ${CC:-cc} -std=c11 -Wall -Wextra -Werror -Isrc $(find %s -name '*.c')"
      .. " $b/obj/hopsh/*.o $b/libhop-lua.a $b/libhop.a $(pkg-config --libs lua5.4)"
      .. " -lm -ldl -pthread $LDFLAGS -o %s"
    local linked = host.run(link:format(host.build, folder.root, folder:path "hopsh"))
    assert.equal(0, linked.status, linked.stderr)

    local record = text:match "shift%.lua.-return hop.op (%b{})"
    local changes = text:match "```\n(forward = .-)```"
    local script = [[
      local record = %s
      for field, value in pairs { %s } do record[field] = value end
      package.loaded["hop.ops.shapes.shift"] = record
      local elementwise = require "hop.ops.elementwise"
      package.loaded["hop.ops.elementwise.hardshrink"] = elementwise.record({ "x" }, %s)
      package.loaded["hop.ops.norms.unit_power"] = { name = "unit_power" }
      -- It has no rule, so each order is derived from its steps.
      local x = hop.tensor({ { 1, -2, 0.5 }, { 3, 0.25, -1 } }, { dtype = "float64" })
      assert(hop.gradcheck(hop.unit_power, { x }, { order = 2 }))
      local records = require("hop.ops").records
      assert(records.shift == record)
      for _, command in ipairs { "check", "gradcheck" } do
        for _, added in ipairs { records.shift, records.hardshrink } do
          local passed, failure = require "hop.check.run"(command, added, {}, {})
          assert(passed > 0 and not failure, failure)
        end
      end]]
    local row = text:match '```\n({%s*name = "hardshrink".-)```'
    folder:write("try.lua", script:format(record, changes, row))
    assert.equal("", folder:run "./hopsh --device cpu try.lua")
  end)
end)

-- It is about the checkers, whose variations would compile many kernels.
describe("scripts/examples/new_op_spec.lua", function()
  tensors.on_cpu(setup, teardown)
  local globals = _ENV or getfenv() -- luacheck: ignore getfenv
  assert(loadfile("scripts/examples/new_op_spec.lua", "t", globals))()
end)
