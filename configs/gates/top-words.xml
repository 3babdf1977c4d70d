<?xml version="1.0" encoding="UTF-8"?>
<!--
  The most frequent words in a set of text files, with a stage written in Python.
  Given a deadline, it reads as large a share of the lines as there is time for.
-->
<application name="top-words">
  <setting name="input"/>
  <setting name="deadline"/>
  <setting name="top" default="10"/>
  <setting name="shortest" default="1"/> <!-- letters in a word -->
  <setting name="copies" default="2"/>

  <dataset name="text" url="${input}" deadline="${deadline}"/>

  <stage name="words" copies="${copies}">
    <program command="python3" src="words.py"/>
    <input from="text"/>
    <set name="shortest" value="${shortest}"/>
    <parameter name="sampling" min="0.001" max="1"/>
  </stage>

  <stage name="count" builtin="count" copies="${copies}">
    <input from="words"/>
    <parameter name="summary" min="1" max="250000" value="250000"/>
  </stage>

  <stage name="merge" builtin="merge">
    <input from="count"/>
    <set name="top" value="${top}"/>
  </stage>
</application>
