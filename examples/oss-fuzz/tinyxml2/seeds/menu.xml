<?xml version="1.0"?><menu day="3"><dish price="2.5">tea</dish><dish/></menu>
