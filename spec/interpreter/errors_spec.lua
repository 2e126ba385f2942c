-- What the author of a script reads when it fails. hopsh and the interpreter word it alike.
local Folder = require "spec.support.folder"
local host = require "spec.support.host"

local TRACE = "trace: x needs at least 2 dimensions, got shape [3]"

for mode, option in pairs({ ["hopsh"] = "", ["a sandbox"] = "--sandbox" }) do
  describe("an error in " .. mode, function()
    local folder = Folder.between(setup, teardown)

    local function failure(source, command)
      folder:write("f.lua", source)
      local format = "hopsh=$(realpath %s); cd %s; " .. (command or "$hopsh %s f.lua")
      local result = host.run(format:format(host.hopsh, folder.root, "--device cpu " .. option))
      assert.equal(1, result.status)
      return result.stderr:match "^hopsh: (.*)\n$"
    end

    local function first_line(source, command)
      return failure("local x = hop.ones { 3 }\n" .. source, command):match "[^\n]*"
    end

    it("starts with the line of a tail call, and shows only the script's frames", function()
      local source = "local function f(x)\n  return x:trace()\nend\nf(hop.ones { 3 })"
      local frames = "\nstack traceback:\n\t%[C%]: in [^\n]*trace'\n\tf.lua:2: in local 'f'"
        .. "\n\tf.lua:4: in main chunk$"
      local text = failure(source)
      assert.equal("f.lua:2: " .. TRACE, text:match "[^\n]*")
      assert.matches("^[^\n]*" .. frames, text)
    end)

    it("starts with the line of a tail call of a function that is written in Lua", function()
      for _, call in ipairs({
        "x:split(-1)",
        "hop.sgd_step(x, x)",
        "require('hop.extra').pdist(x)",
        "hop.op { name = 'f', inputs = { 'x' }, forward = hop.trace }(x)",
        "hop.grad(hop.neg)(x)",
        "hop.value_and_grad(hop.trace)(x)",
        "select(2, hop.vjp(hop.neg, x))(5)",
        "hop.compile(hop.trace)(x)",
      }) do
        assert.matches(
          "^f%.lua:2: [^:]+: ",
          first_line("local function f() return " .. call .. " end\nf()")
        )
      end
    end)

    it("names the op's own line, wherever that runs", function()
      for _, source in ipairs({
        "return hop.trace(x)",
        "hop.grad(function(t) return t:trace() end)\n(x)",
        "hop.compile(function(t) return t:trace() end)\n(x)",
        "local _, problem = pcall(function() x:trace() end)\nerror(problem, 0)",
      }) do
        assert.equal("f.lua:2: " .. TRACE, first_line(source))
      end
    end)

    it("names the line when hop's Lua code raises", function()
      for _, source in ipairs({ "x = x['9']", "x = x < x", "hop.grad(5)", "x = x + {}" }) do
        local text = failure("local x = hop.ones { 3 }\n" .. source)
        assert.matches("^f%.lua:2: [^:]+: ", text)
        assert.not_matches("hop/", text)
      end
    end)

    it("adds no second line, and none to a script's own message", function()
      assert.equal("f.lua:2: mine", first_line "error 'mine'")
      assert.equal("f.lua:2: mine", first_line "hop.grad(function() error 'mine' end)\n(x)")
      assert.equal("mine", first_line "error('mine', 0)")
    end)

    it("leaves a caught message as it is", function()
      assert.equal("<" .. TRACE, first_line "error('<' .. select(2, pcall(hop.trace, x)), 0)")
    end)

    it("shows a table", function()
      local expected = 'f.lua:2: the error is a table value: { code = 7, why = "dark" }'
      assert.equal(expected, first_line "error { why = 'dark', code = 7 }")
    end)

    it("names an encoding that Lua cannot read", function()
      for source, encoding in pairs({
        ["\255\254x\0=\0001\0"] = "UTF-16",
        ["\254\255\0x\0=\0001"] = "UTF-16",
        ["x\0=\0001\0"] = "UTF-16",
        ["\0x\0=\0001"] = "UTF-16",
        ["\255\254\0\0x\0\0\0"] = "UTF-32",
        ["\0\0\254\255\0\0\0x"] = "UTF-32",
      }) do
        local expected = (": the script is encoded as %s; save it as UTF-8"):format(encoding)
        assert.equal("f.lua" .. expected, failure(source))
        assert.equal("stdin" .. expected, failure(source, "cat f.lua | $hopsh %s -"))
      end
    end)

    if option == "" then
      it("names the encoding of a file that a script or --load brings in", function()
        folder:write("wide.lua", "\255\254x\0=\0001\0")
        local expected = "wide%.lua: the script is encoded as UTF%-16"
        assert.matches(expected, first_line "dofile 'wide.lua'")
        assert.matches(expected, first_line "assert(loadfile 'wide.lua')")
        assert.matches(expected, first_line "package.path = '?.lua'; require 'wide'")
        local command = ("%s check --load %s/wide.lua"):format(host.hopsh, folder.root)
        assert.matches(expected, host.run(command).stderr)
      end)
    end

    it("counts lines past a byte order mark and a #! line", function()
      assert.matches("^f%.lua:2: mine", failure "\239\187\191#!/usr/bin/env hopsh\nerror 'mine'")
    end)
  end)
end
