<?xml version="1.0"?>
<!DOCTYPE suppressions PUBLIC "-//Checkstyle//DTD SuppressionFilter Configuration 1.2//EN"
  "https://checkstyle.org/dtds/suppressions_1_2.dtd">
<suppressions>
  <!-- The formatter decides the layout, and the two disagree about switch expressions. -->
  <suppress checks="Indentation|WhitespaceAround"/>
  <!-- A method whose name says it all needs no comment. -->
  <suppress checks="MissingJavadocMethod"/>
  <!-- The natives keep Impala's names. -->
  <suppress checks="MethodName" message="'Native"/>
</suppressions>
